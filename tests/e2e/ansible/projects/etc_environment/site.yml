# Variables from /etc/environment and from a task come and go between tasks.
- hosts: host
  become: true
  tasks:
    - shell: echo 'session required pam_env.so readenv=1' >>/etc/pam.d/sudo
    - lineinfile: {path: /etc/environment, line: COLOUR=red, create: true}
    - shell: echo $COLOUR
    - lineinfile: {path: /etc/environment, line: COLOUR=red, state: absent}
    - {shell: 'echo "$COLOUR $ODD"; date -d @0 +%H', environment: {TZ: JST-9, ODD: "a 'b'  $c\né"}}
    - shell: echo "$COLOUR $ODD $TZ"
