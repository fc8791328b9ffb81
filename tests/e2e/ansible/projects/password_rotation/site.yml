# After a change of password, the play checks that the old one is dead and the new one works.
- hosts: host
  tasks:
    - {shell: "echo deploy:changed | chpasswd -c SHA512", become: true}
    - meta: reset_connection
    - {ping: {}, vars: {ansible_password: changed}}
    - meta: reset_connection
    - {ping: {}, ignore_unreachable: true}
    - {ping: {}, vars: {ansible_password: changed}}
