"""Ansible's synchronize. guard.py is where each one comes in, decision.py chooses its way, and ways.py takes it."""
