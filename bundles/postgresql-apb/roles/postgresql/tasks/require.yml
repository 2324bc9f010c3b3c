- import_tasks: find.yml
- import_tasks: await.yml

- name: Check that the server runs
  fail: {msg: "the database's pod is not ready; see `oc get pods -l app={{ app }}`"}
  when: not servers
