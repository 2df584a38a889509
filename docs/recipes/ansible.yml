# ansible-playbook -i inventory --forks 50 ansible.yml -e data=/data -e runs="$PWD/runs"; nfstune fleet runs
- name: Sweep on all nodes at once
  hosts: all
  gather_facts: false
  tasks:
    - name: Make a file for the run
      ansible.builtin.tempfile:
        suffix: .json
      register: run
    - name: Agree on a start
      ansible.builtin.set_fact:
        start: "{{ now().timestamp() | int + lead | default(60) | int }}"
      run_once: true
    - name: Start the sweep without waiting, so that few forks can start many nodes
      ansible.builtin.command:
        argv: [nfstune, sweep, "{{ data }}", --block, 1m, --depths, "{{ depths | default('1,2,4,8,16,32,64,128') }}",
               --step-time, "{{ step | default('10s') }}", --start-at, "@{{ start }}", -o, "{{ run.path }}"]
      async: 1800
      poll: 0
      register: sweep
    - name: Wait for it; a failed sweep still leaves its finished steps
      ansible.builtin.async_status:
        jid: "{{ sweep.ansible_job_id }}"
      register: result
      until: result.finished
      retries: 360
      delay: 5
      ignore_errors: true
    - name: Fetch the run
      ansible.builtin.fetch:
        src: "{{ run.path }}"
        dest: "{{ runs }}/{{ inventory_hostname }}.json"
        flat: true
    - name: Remove the node's copy
      ansible.builtin.file:
        path: "{{ run.path }}"
        state: absent
