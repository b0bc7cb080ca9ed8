"""Peak memory and processor time of the commands that only read scans, as whole processes. Needs Linux.

python benchmarks/reading.py SCAN...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def measure(*words: object) -> str:
    command = [sys.executable, "-m", "pcnet_cli", *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return f"{usage.ru_maxrss / 1024:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s"


if __name__ == "__main__":
    print("| Scan | `info` | `eval --truth` | `render` | `render --truth` |\n|---|---|---|---|---|")
    for scan in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory(dir=scan.parent) as folder:
            picture = Path(folder) / "scan.png"
            cells = [
                measure("info", scan),
                measure("eval", "--truth", scan, "--predicted", scan, "--workdir", folder),
                measure("render", scan, "-o", picture),
                measure("render", scan, "-o", picture, "--truth", scan),
            ]
        print("|", " | ".join([scan.name, *cells]), "|", flush=True)
