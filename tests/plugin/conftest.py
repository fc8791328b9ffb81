"""The plugin's unit tests. They import its source, and need no sshd and no build."""
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/ansible"))
