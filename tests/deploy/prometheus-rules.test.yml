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
