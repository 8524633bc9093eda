"""What a file's first bytes say that it is, and what to do with the kinds that are not read."""

import re
from pathlib import Path

from oeelm_client.errors import InputError

MCAP = b"\x89MCAP0\r\n"
ROS1 = b"#ROSBAG V"
SQLITE = b"SQLite format 3\0"
PARQUET = b"PAR1"
ULOG = b"ULog\x01\x12\x35"
NPY = b"\x93NUMPY"
MATLAB = b"MATLAB 5"
ZSTD = b"\x28\xb5\x2f\xfd"

_POINTERS = {
    rb"(\xef\xbb\xbf)?version https://git-lfs": ("Git LFS", "git lfs pull"),
    rb"[./\w]*/annex/objects/": ("git-annex", "git annex get"),
}
_ARDUPILOT = (
    "an ArduPilot log. Convert each message type that you need with pymavlink, as in `mavlogdump.py"
    " --format csv --types ATT LOG > ATT.csv`, and replay those files with --join --time timestamp"
)
_AS_TABLE = "Save its columns as CSV, Parquet or .npz"
_OTHER_KINDS = {
    rb"\xa3\x95\x80|(\xef\xbb\xbf|.*\n)?FMT, ?\d+, ?\d+,": _ARDUPILOT,
    rb"MATLAB 7\.3": "a MATLAB file of version 7.3. Save it again with `save(NAME, '-v7')`",
    rb"\x89HDF": f"an HDF5 file. {_AS_TABLE}",
    rb"ARROW1|FEA1": f"an Arrow or Feather file. {_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a Python pickle, which could run any code if it were read. {_AS_TABLE}",
    rb"PK\x03\x04.*(\[Content_Types\]|xl/|docProps/|opendocument)": "a spreadsheet. Save it as CSV",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet. Save it as CSV",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!|.{257}ustar": "an archive. Unpack it first",
    re.escape(ZSTD): "packed with Zstandard. Run `zstd -d` on it",
    rb"(?i)\s*<(!doctype html|html)": "a web page. Download the file that it shows",
    rb'\s*(\[\s*)?\{\s*"': f"JSON. {_AS_TABLE}",
    rb"(-+\r?\n)?\w+:( [^\n]*)?\r?\n(.*\n)?---\r?\n": (
        "the YAML that `ros2 topic echo` or `rostopic echo` prints. Record a bag, or use "
        "`rostopic echo -p`"
    ),
}


def refuse_pointer(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(100)
    for signature, (kind, command) in _POINTERS.items():
        if re.match(signature, head):
            raise InputError(
                f"{path.name} is a {kind} pointer, and not the log itself. Run `{command}`"
            )


def refuse_other_kinds(path: Path, head: bytes, encoding_given: bool) -> None:
    """Raises `InputError` unless the file may be a table in text."""
    if not head:
        raise InputError("the file is empty")
    for signature, kind in _OTHER_KINDS.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"this is {kind}")
    if path.suffix == ".tlog":
        raise InputError(f"this is a MAVLink telemetry log, or {_ARDUPILOT}")
    # A power cut leaves zeros at the end of a text, and UTF-16 has one beside each letter.
    start = head.rstrip(b"\0") if b"\n" in head else head
    controls = len(re.findall(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]", start))
    is_utf16 = re.match(rb"(\xff\xfe|\xfe\xff|([\t-~]\0){4}|(\0[\t-~]){4})", head)
    if controls > len(start) / 50 and not (is_utf16 or encoding_given):
        raise InputError(
            "this is a binary file of no kind that can be read. Those are Parquet, .npz, .npy, "
            ".mat, ULog and ROS bags"
        )
