# A play that changes the login password goes on over the master that it has.
- hosts: host
  tasks:
    - ping:
    - {shell: "echo deploy:changed | chpasswd -c SHA512", become: true}
    - {ping: {}, ignore_unreachable: true}
    - {copy: {content: "{{ 'x' * 2000000 }}", dest: big}, ignore_unreachable: true}
