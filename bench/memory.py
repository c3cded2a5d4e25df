"""How much memory this process holds."""

from pathlib import Path


def resident_bytes(field: str) -> int:
    """A field of /proc/self/status: "VmRSS:" for now, or "VmHWM:" for the peak."""
    return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])
