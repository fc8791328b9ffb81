"""The benchmark: us and a warm ControlMaster in turn, against the same sshd."""
