# A new group shows once ControlPersist has passed.
- hosts: host
  tasks:
    - command: id -Gn
    - {user: {name: deploy, groups: app, append: true}, become: true}
    - local_action: command sleep 3
    - command: id -Gn
