import shlex

from ansible.plugins.connection import ssh

DOCUMENTATION = ssh.DOCUMENTATION.replace("name: ssh\n", "name: container\n", 1)


class Connection(ssh.Connection):
    def exec_command(self, cmd, in_data=None, sudoable=True):
        return super().exec_command(f"IN_CONTAINER=yes sh -c {shlex.quote(cmd)}", in_data=in_data, sudoable=sudoable)
