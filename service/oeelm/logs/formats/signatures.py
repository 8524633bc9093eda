"""What a file's first bytes say that it is, and what to do with the kinds that are not read."""

import re
from pathlib import Path

from oeelm.logs.formats import files
from oeelm_client.core.errors import InputError

MCAP = b"\x89MCAP0\r\n"
ROS1 = b"#ROSBAG V"
SQLITE = b"SQLite format 3\0"
PARQUET = b"PAR1"
ULOG = b"ULog\x01\x12\x35"
NPY = b"\x93NUMPY"
MATLAB = b"MATLAB 5"
HDF5 = (b"\x89HDF", b"MATLAB 7.3")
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
    rb"ARROW1|FEA1": f"an Arrow or Feather file. {_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a Python pickle, which could run any code if it were read. {_AS_TABLE}",
    rb"PK\x03\x04.*(\[Content_Types\]|xl/|docProps/|opendocument)": "a spreadsheet. Save it as CSV",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet. Save it as CSV",
    rb"PK\x03\x04|7z\xbc\xaf|Rar!|.{257}ustar": "an archive. Unpack it first",
    rb"(?i)\s*<(!doctype html|html)": "a web page. Download the file that it shows",
    rb'\s*(\[\s*)?\{\s*"': f"JSON. {_AS_TABLE}",
    rb"(-+\r?\n)?\w+:( [^\n]*)?\r?\n(.*\n)?---\r?\n": (
        "the YAML that `ros2 topic echo` or `rostopic echo` prints. Record a bag, or use "
        "`rostopic echo -p`"
    ),
}


def refuse_pointer(path: Path) -> None:
    for signature, (kind, command) in _POINTERS.items():
        if re.match(signature, files.head(path, 100)):
            raise InputError(
                f"{path.name} is a {kind} pointer, and not the log itself. Run `{command}`"
            )


def refuse_other_kinds(path: Path, head: bytes, encoding: str) -> None:
    """Raises `InputError` unless the file may be a table in text."""
    if not head:
        raise InputError("the file is empty")
    try:
        text = head.decode(encoding, "replace")
    except LookupError as error:
        raise InputError(f"--encoding: {error}") from None
    for signature, kind in _OTHER_KINDS.items():
        if any(re.match(signature, each, re.DOTALL) for each in (head, text.encode())):
            raise InputError(f"this is {kind}")
    if path.suffix == ".tlog":
        raise InputError(f"this is a MAVLink telemetry log, or {_ARDUPILOT}")
    text = text.rstrip("\0") if "\n" in text else text  # A power cut leaves zeros at the end.
    controls = len(re.findall(r"[\x00-\x08\x0e-\x19\x1c-\x1f]", text))
    if controls > len(text) / 50 or text.count("\N{REPLACEMENT CHARACTER}") > len(text) / 2:
        raise InputError(
            "this is a binary file of no kind that can be read. Those are Parquet, .npz, .npy, "
            ".mat, HDF5, ULog and ROS bags"
        )
