# Tasks keep the master alive, so a play that is longer than ControlPersist can lock its own password.
- hosts: host
  become: true
  tasks:
    - {command: sleep 2, loop: [1, 2, 3]}
    - command: usermod --lock deploy
    - {ping: {}, become: false, ignore_unreachable: true}
    - {raw: id -un, become: false, ignore_unreachable: true}
