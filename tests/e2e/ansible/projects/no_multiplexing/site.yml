# Each call is a new login, so it has the account as it is now.
- hosts: host
  tasks:
    - command: id -Gn
    - {user: {name: deploy, groups: app, append: true}, become: true}
    - command: id -Gn
    - raw: id -Gn
    - {ping: {}, vars: {ansible_password: wrong}, ignore_unreachable: true}
    - {command: usermod --lock deploy, become: true}
    - {ping: {}, ignore_unreachable: true}
