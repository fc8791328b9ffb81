"""The loopback lab: real sshd processes and a private broker, with no change to the system."""
from .lab import PASSWORD, USER, Lab, wait_until
from .relay import Relay
from .sshd import Sshd

__all__ = ["PASSWORD", "USER", "Lab", "Relay", "Sshd", "wait_until"]
