# Required: the image that deploy/docker/Dockerfile builds, where the cluster can pull it.
image: ""
imagePullSecrets: []

database:
  # Required: a PostgreSQL 15 or later, as postgresql://user@host/database, with no password.
  url: ""
  # A Secret with the entry "password".
  secret: tunefarm-database

# A Secret with coordinator.key, builder.key and measure.key, from `tunefarm keygen --new-farm`.
# Each pod mounts only its own.
keysSecret: tunefarm-keys

# A Secret with the entry "token". Without one, only `kubectl port-forward` reaches the dashboard.
httpTokenSecret: ""

logFormat: json

coordinator:
  replicas: 2  # One leads, and the others stand by.
  serviceType: ClusterIP
  # A PersistentVolumeClaim that all the replicas can write, for the ledger of keys. Without one, each
  # pod keeps its own.
  ledgerClaim: ""
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

builder:
  replicas: 4  # Without autoscaling.
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 5Gi}
  nodeSelector: {}
  tolerations: []
  autoscaling:
    # It needs a metrics adapter that serves tunefarm_waiting_work_seconds as an external metric.
    enabled: false
    minReplicas: 1
    maxReplicas: 64
    secondsPerWorker: 30  # Of the work that is left.

# A Deployment for each kind of device. Each pod has whole cores, and its requests equal its limits,
# so a kubelet with the static CPU policy keeps those cores for it alone.
measure:
  cpu:
    replicas: 1
    cores: 4
    memory: 6Gi
    autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 16, secondsPerWorker: 30}
    nodeSelector: {}
    tolerations: []
  gpu:
    replicas: 0
    cores: 2
    memory: 8Gi
    autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 16, secondsPerWorker: 30}
    gpuResource: nvidia.com/gpu  # One for each pod.
    nodeSelector: {}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
