# promtool test rules charts/lastcall/tests/alerts.yaml
rule_files: [../files/alerts.yaml, ../files/workload-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: the webhook is down only when its last replica is gone
    interval: 1m
    input_series:
      - series: lastcall_certificate_expiry_timestamp_seconds{namespace="lastcall", pod="a"}
        values: 9000000x5 stale
      - series: lastcall_certificate_expiry_timestamp_seconds{namespace="lastcall", pod="b"}
        values: 9000000x20 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: LastcallWebhookDown, exp_alerts: []}
      - {eval_time: 23m, alertname: LastcallWebhookDown, exp_alerts: []}
      - eval_time: 30m
        alertname: LastcallWebhookDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No webhook replica is serving, so pods get no shim and consoles are refused.

  - name: a change of leader is quiet, but standby replicas alone are not
    interval: 1m
    input_series:
      - series: lastcall_leader{namespace="lastcall", pod="a"}
        values: 1x5 0x40
      - series: lastcall_leader{namespace="lastcall", pod="b"}
        values: 0x7 1x12 0x30
    alert_rule_test:
      - {eval_time: 7m, alertname: LastcallNoLeader, exp_alerts: []}
      - {eval_time: 15m, alertname: LastcallNoLeader, exp_alerts: []}
      - eval_time: 30m
        alertname: LastcallNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No controller leads, so Jobs without the shim hang and consoles do not start.

  - name: a certificate is reported in its last week, and a replica that has none yet is not
    interval: 1m
    input_series:
      - series: lastcall_certificate_expiry_timestamp_seconds{namespace="lastcall", pod="a"}
        values: 606600x60
      - series: lastcall_certificate_expiry_timestamp_seconds{namespace="lastcall", pod="b"}
        values: 0x60
    alert_rule_test:
      - {eval_time: 29m, alertname: LastcallCertificateExpiring, exp_alerts: []}
      - eval_time: 50m
        alertname: LastcallCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: The webhook's certificate expires within 7 days. Its log says why it was not renewed.

  - name: an open breaker is reported at once
    interval: 1m
    input_series:
      - series: lastcall_breaker_open{namespace="lastcall", pod="a"}
        values: 0x4 1x5
      - series: lastcall_breaker_open{namespace="lastcall", pod="b"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: LastcallBreakerOpen, exp_alerts: []}
      - eval_time: 5m
        alertname: LastcallBreakerOpen
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: Too many Deployments failed at once, so cleanup has stopped. Find the common cause, then delete the ConfigMap lastcall-breaker.

  - name: one burst of missed pods is quiet, but a steady stream is not
    interval: 1m
    input_series:
      - series: lastcall_missed_pods_total{namespace="lastcall"}
        values: 0 0 9x28 10+1x30
    alert_rule_test:
      - {eval_time: 10m, alertname: LastcallPodsMissed, exp_alerts: []}
      - {eval_time: 20m, alertname: LastcallPodsMissed, exp_alerts: []}
      - eval_time: 50m
        alertname: LastcallPodsMissed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: Pods keep being admitted without the webhook. Check that the API server can reach its port.

  - name: refusals are not admission errors
    interval: 1m
    input_series:
      - series: lastcall_admissions_total{namespace="lastcall", kind="console", result="refused"}
        values: 0+5x60
      - series: lastcall_admissions_total{namespace="lastcall", kind="pod", result="error"}
        values: 0x30 1+1x30
    alert_rule_test:
      - {eval_time: 29m, alertname: LastcallAdmissionErrors, exp_alerts: []}
      - eval_time: 50m
        alertname: LastcallAdmissionErrors
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: The webhook keeps failing to handle reviews. Its log has the cause.

  - name: admission is slow when its tail is
    interval: 1m
    input_series:
      - series: lastcall_admission_duration_seconds_bucket{namespace="lastcall", le="0.1"}
        values: 0+100x30 3090+90x30
      - series: lastcall_admission_duration_seconds_bucket{namespace="lastcall", le="1.0"}
        values: 0+100x61
      - series: lastcall_admission_duration_seconds_bucket{namespace="lastcall", le="+Inf"}
        values: 0+100x61
    alert_rule_test:
      - {eval_time: 29m, alertname: LastcallAdmissionSlow, exp_alerts: []}
      - eval_time: 55m
        alertname: LastcallAdmissionSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: One admission in a hundred takes over 250 ms. Check the webhook's CPU and the API server's latency.

  - name: only controller errors that persist are reported, with their source
    interval: 1m
    input_series:
      - series: lastcall_errors_total{namespace="lastcall", source="watch", class="network"}
        values: 0 3x60
      - series: lastcall_errors_total{namespace="lastcall", source="duty", class="refused"}
        values: 0x20 1+1x40
    alert_rule_test:
      - {eval_time: 19m, alertname: LastcallControllerErrors, exp_alerts: []}
      - eval_time: 40m
        alertname: LastcallControllerErrors
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall, source: duty, class: refused}
            exp_annotations:
              summary: "The controller's calls to the API server keep failing (duty: refused)."

  - name: an object that recovers is quiet, but one that keeps failing is not
    interval: 1m
    input_series:
      - series: lastcall_failing_objects{namespace="lastcall"}
        values: 1x9 0x9 2x30
    alert_rule_test:
      - {eval_time: 9m, alertname: LastcallObjectsFailing, exp_alerts: []}
      - {eval_time: 19m, alertname: LastcallObjectsFailing, exp_alerts: []}
      - eval_time: 40m
        alertname: LastcallObjectsFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: The controller cannot write to some objects. Events with the reason WriteFailed name them.

  - name: a stuck workload is reported under its own namespace, and so is a full list under the release's
    interval: 1m
    input_series:
      - series: lastcall_workload_trouble{namespace="lastcall", workload_namespace="shop", kind="Job", name="a", reason="cannot-start"}
        values: 1x20
      - series: lastcall_workload_trouble_dropped{namespace="lastcall"}
        values: 3x20
    alert_rule_test:
      - {eval_time: 4m, alertname: LastcallWorkloadStuck, exp_alerts: []}
      - eval_time: 6m
        alertname: LastcallWorkloadStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload_namespace: shop, kind: Job, name: a, reason: cannot-start}
            exp_annotations: {summary: "Job a needs attention: cannot-start.", description: lastcall explain job/a -n shop}
      - eval_time: 16m
        alertname: LastcallWorkloadsNotListed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lastcall}
            exp_annotations:
              summary: More workloads need attention than metrics.maxWorkloads, so some have no alert. `lastcall status -A` lists all.
