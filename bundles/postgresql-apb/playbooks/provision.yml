- name: Provision PostgreSQL
  hosts: localhost
  gather_facts: false
  roles: [ansibleplaybookbundle.asb-modules]
  tasks:
  - import_role: {name: postgresql, tasks_from: provision}
