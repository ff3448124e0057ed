# Add to rule_files in prometheus.yml. The times suit a check that runs every five minutes.
# Summaries name the faulty nodes, of which the metrics have at most 50.
groups:
  - name: htcondor-probe
    rules:
      # The status is consulted because it, unlike the findings, is damped by state.confirm.
      - alert: HTCondorPoolCritical
        expr: htcondor_probe_findings{severity="CRITICAL"} and on (instance, check) htcondor_probe_status == 2
        for: 6m
        labels:
          severity: critical
        annotations:
          summary: &symptom_and_nodes >-
            HTCondor pool: {{ $labels.symptom }}
            {{- range printf "htcondor_probe_node_fault{instance=%q,check=%q,symptom=%q}" $labels.instance $labels.check $labels.symptom | query | sortByLabel "node" }}
            {{ .Labels.node }}{{ end }}
          description: "Run htcondor-probe status on {{ $labels.instance }} for the nodes and the evidence."

      - alert: HTCondorPoolWarning
        expr: htcondor_probe_findings{severity="WARNING"} and on (instance, check) htcondor_probe_status > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: *symptom_and_nodes
          description: "Run htcondor-probe status on {{ $labels.instance }} for the nodes and the evidence."

      # The check has already waited out --vanish-grace, and leaves out silenced ones.
      - alert: HTCondorNodesVanished
        expr: htcondor_probe_vanished_nodes > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            HTCondor pool: {{ $value }} node(s) gone
            {{- range printf "htcondor_probe_node_fault{instance=%q,check=%q,symptom=%q}" $labels.instance $labels.check "node-vanished" | query | sortByLabel "node" }}
            {{ .Labels.node }}{{ end }}
          description: "Run htcondor-probe nodes on {{ $labels.instance }} for their names."

      - alert: HTCondorNodesDiminished
        expr: htcondor_probe_diminished_nodes > 0
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: >-
            HTCondor pool: {{ $value }} node(s) with less than before
            {{- range printf "htcondor_probe_node_fault{instance=%q,check=%q,symptom=%q}" $labels.instance $labels.check "capability-lost" | query | sortByLabel "node" }}
            {{ .Labels.node }}{{ end }}
          description: "Run htcondor-probe nodes on {{ $labels.instance }} for what they lack."

      # Four nodes a run are 1,152 a day. On a larger pool, raise canaries.nodes_per_run.
      - alert: HTCondorNodesUnproved
        expr: htcondor_probe_proved_nodes < htcondor_probe_pool_nodes / 2 and htcondor_probe_targets > 0
        for: 1d
        labels:
          severity: info
        annotations:
          summary: "HTCondor pool: fewer than half of the nodes ran a canary in the last day"

      # A pool whose symptom differs from run to run fires neither of those.
      - alert: HTCondorPoolUnhealthy
        expr: htcondor_probe_status == 1 or htcondor_probe_status == 2
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "HTCondor check {{ $labels.check }} has not been OK for an hour"

      - alert: HTCondorProbeUnknown
        expr: htcondor_probe_status == 3
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "HTCondor check {{ $labels.check }} reaches no verdict"

      # node_exporter goes on serving the last file after the job that writes it has died.
      - alert: HTCondorProbeStale
        expr: time() - htcondor_probe_last_run_timestamp_seconds > 900
        labels:
          severity: warning
        annotations:
          summary: "HTCondor check {{ $labels.check }} has stopped running"

      - alert: HTCondorProbeMissing
        expr: absent(htcondor_probe_status)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "No htcondor-probe metrics reach Prometheus"
