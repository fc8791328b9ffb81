# A program that a task leaves running survives, or not, as it does in stock.
- hosts: host
  tasks:
    - shell: (sleep 1; touch plain) >/dev/null 2>&1 &
    - shell: nohup sh -c 'sleep 1; touch nohup' >/dev/null 2>&1 & sleep 0.3
    - {shell: "(sleep 1; touch piped) >/dev/null 2>&1 &", vars: {ansible_pipelining: true}}
    - {shell: "(sleep 1; touch sudo) >/dev/null 2>&1 &", become: true}
    - {shell: "(sleep 1; touch sudo_piped) >/dev/null 2>&1 &", become: true, vars: {ansible_pipelining: true}}
    - shell: sleep 2; ls
