"""ssh-broker's Ansible plugin. attach.py is where it starts.

compat/        all that depends on Ansible's private names, or differs between its releases
synchronize/   copies between two hosts, and the guard on the target's password
fast/          `--fast`, on the controller
host/          what runs on hosts

This file imports nothing, so that the parts which need no Ansible load without one.
"""
