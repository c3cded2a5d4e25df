import re
import sys

import lottery_ticket
import pytest
import sparse_sharing

pytestmark = pytest.mark.skipif(not lottery_ticket.DATA.is_dir(), reason="no Fashion-MNIST here")


def run(example, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example.__name__, *arguments.split()])
    example.main()
    return capsys.readouterr().out


def test_a_ticket_of_a_tenth_learns_from_pruned_samples(monkeypatch, capsys):
    arguments = "--rounds 1 --epochs 1 --policy random --save 0.6"
    output = run(lottery_ticket, arguments, monkeypatch, capsys)
    held_out, test = re.findall(r"26,620 \| +10\.00% \|.*?\| +([\d.]+) \|", output)
    assert min(float(held_out), float(test)) > 70


def test_both_tasks_learn_in_their_subnetworks(monkeypatch, capsys):
    output = run(sparse_sharing, "--rounds 1 --steps 300", monkeypatch, capsys)
    garments, digits = re.findall(r"([\d.]+)% in its subnetwork", output)
    assert min(float(garments), float(digits)) > 60
