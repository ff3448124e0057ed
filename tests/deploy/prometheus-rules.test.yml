rule_files: [../../deploy/prometheus-rules.yml]
evaluation_interval: 1m

tests:
  - name: an OK status raises nothing, even with a finding that is being damped
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_status{check="c"}', values: 0x90}
      - {series: 'htcondor_probe_findings{check="c",severity="CRITICAL",symptom="stuck-claim"}', values: 1x90}
      - {series: 'htcondor_probe_last_run_timestamp_seconds{check="c"}', values: 0+60x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[90m])', eval_time: 90m, exp_samples: []}

  - name: a critical finding fires after a second run has seen it, and names the symptom
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_status{check="c",instance="ap"}', values: 2x70}
      - series: 'htcondor_probe_findings{check="c",instance="ap",severity="CRITICAL",symptom="stuck-claim"}'
        values: 1x70
    alert_rule_test:
      - {alertname: HTCondorPoolCritical, eval_time: 5m, exp_alerts: []}
      - alertname: HTCondorPoolCritical
        eval_time: 6m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: critical, symptom: stuck-claim}
            exp_annotations:
              summary: "HTCondor pool: stuck-claim"
              description: Run htcondor-probe status on ap for the nodes and the evidence.

  - name: an alert names the nodes that have its symptom
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_status{check="c",instance="ap"}', values: 2x9}
      - {series: 'htcondor_probe_findings{check="c",instance="ap",severity="CRITICAL",symptom="black-hole"}', values: 1x9}
      - {series: 'htcondor_probe_vanished_nodes{check="c",instance="ap"}', values: 1x9}
      - {series: 'htcondor_probe_node_fault{check="c",instance="ap",node="wn2",symptom="black-hole"}', values: 1x9}
      - {series: 'htcondor_probe_node_fault{check="c",instance="ap",node="wn1",symptom="black-hole"}', values: 1x9}
      - {series: 'htcondor_probe_node_fault{check="c",instance="ap",node="wn3",symptom="node-vanished"}', values: 1x9}
    alert_rule_test:
      - alertname: HTCondorPoolCritical
        eval_time: 6m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: critical, symptom: black-hole}
            exp_annotations:
              summary: "HTCondor pool: black-hole wn1 wn2"
              description: Run htcondor-probe status on ap for the nodes and the evidence.
      - alertname: HTCondorNodesVanished
        eval_time: 6m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: warning}
            exp_annotations:
              summary: "HTCondor pool: 1 node(s) gone wn3"
              description: Run htcondor-probe nodes on ap for their names.

  - name: a warning must last
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_status{check="c",instance="ap"}', values: 1x30 2x40}
      - series: 'htcondor_probe_findings{check="c",instance="ap",severity="WARNING",symptom="pool-busy"}'
        values: 1x70
    alert_rule_test:
      - {alertname: HTCondorPoolWarning, eval_time: 29m, exp_alerts: []}
      - alertname: HTCondorPoolWarning
        eval_time: 30m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: warning, symptom: pool-busy}
            exp_annotations:
              summary: "HTCondor pool: pool-busy"
              description: Run htcondor-probe status on ap for the nodes and the evidence.
      - alertname: HTCondorPoolUnhealthy
        eval_time: 60m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: warning}
            exp_annotations: {summary: HTCondor check c has not been OK for an hour}

  - name: the probe's own trouble shows
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_status{check="c"}', values: 3x40}
    alert_rule_test:
      - alertname: HTCondorProbeUnknown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {check: c, severity: warning}
            exp_annotations: {summary: HTCondor check c reaches no verdict}

  - name: a dead cron job shows although its last file says OK
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_status{check="c"}', values: 0x20}
      - {series: 'htcondor_probe_last_run_timestamp_seconds{check="c"}', values: 0x20}
    alert_rule_test:
      - {alertname: HTCondorProbeStale, eval_time: 15m, exp_alerts: []}
      - alertname: HTCondorProbeStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {check: c, severity: warning}
            exp_annotations: {summary: HTCondor check c has stopped running}

  - name: no metrics at all shows
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: HTCondorProbeMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: No htcondor-probe metrics reach Prometheus}

  - name: lost nodes are counted, and a node that is merely away or silenced raises nothing
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_pool_missing_nodes{check="c",instance="ap"}', values: 3x30}
      - {series: 'htcondor_probe_vanished_nodes{check="c",instance="ap"}', values: 0x14 2x15}
      - {series: 'htcondor_probe_diminished_nodes{check="c",instance="ap"}', values: 1x30}
    alert_rule_test:
      - {alertname: HTCondorNodesVanished, eval_time: 14m, exp_alerts: []}
      - alertname: HTCondorNodesVanished
        eval_time: 15m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: warning}
            exp_annotations:
              summary: "HTCondor pool: 2 node(s) gone"
              description: Run htcondor-probe nodes on ap for their names.
      - {alertname: HTCondorNodesDiminished, eval_time: 5m, exp_alerts: []}
      - alertname: HTCondorNodesDiminished
        eval_time: 6m
        exp_alerts:
          - exp_labels: {check: c, instance: ap, severity: warning}
            exp_annotations:
              summary: "HTCondor pool: 1 node(s) with less than before"
              description: Run htcondor-probe nodes on ap for what they lack.

  - name: thin coverage is reported after a day, but not for a check that only audits
    interval: 1m
    input_series:
      - {series: 'htcondor_probe_proved_nodes{check="thin"}', values: 40x1500}
      - {series: 'htcondor_probe_pool_nodes{check="thin"}', values: 100x1500}
      - {series: 'htcondor_probe_targets{check="thin"}', values: 1x1500}
      - {series: 'htcondor_probe_proved_nodes{check="ample"}', values: 60x1500}
      - {series: 'htcondor_probe_pool_nodes{check="ample"}', values: 100x1500}
      - {series: 'htcondor_probe_targets{check="ample"}', values: 1x1500}
      - {series: 'htcondor_probe_proved_nodes{check="audit"}', values: 0x1500}
      - {series: 'htcondor_probe_pool_nodes{check="audit"}', values: 100x1500}
      - {series: 'htcondor_probe_targets{check="audit"}', values: 0x1500}
    alert_rule_test:
      - {alertname: HTCondorNodesUnproved, eval_time: 23h, exp_alerts: []}
      - alertname: HTCondorNodesUnproved
        eval_time: 24h
        exp_alerts:
          - exp_labels: {check: thin, severity: info}
            exp_annotations:
              summary: "HTCondor pool: fewer than half of the nodes ran a canary in the last day"
