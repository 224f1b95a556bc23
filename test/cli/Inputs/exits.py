"""exits.py CODE COMMAND...: fails unless the command exits with CODE. Merges its two streams."""

import subprocess
import sys

expected, command = int(sys.argv[1]), sys.argv[2:]
run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
sys.stdout.buffer.write(run.stdout)
if run.returncode != expected:
    sys.exit(f"exit code {run.returncode}, not {expected}")
if expected == 2 and run.stdout.count(b"error:") != 1:
    sys.exit("bad input must give exactly one message")
