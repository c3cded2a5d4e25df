import os

import pytest

# The tensors here are tiny, and on a busy machine more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest.register_assert_rewrite("training")


def pytest_itemcollected(item):
    # Most runs here are too short to prune, and say so. The other two are PyTorch's.
    for message in (
        "the run .* without having pruned",
        "This DataLoader will create",
        "'set_vital'",
    ):
        item.add_marker(pytest.mark.filterwarnings(f"ignore:{message}"))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
