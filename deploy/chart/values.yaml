# Build it from the repository's Dockerfile, and push it to your registry. Required.
image: ""
imagePullSecrets: []

# Give both of these, or name a Secret that has the keys `database-url` and `token`.
databaseUrl: "" # postgresql://USER:PASSWORD@HOST/NAME
token: ""
existingSecret: ""

nodes:
  replicas: 3
  # A node learns on one core. A CPU limit would pause it in bursts, so none is set.
  resources:
    requests: {cpu: 1, memory: 1Gi}
  nodeSelector: {}
  settings: {} # such as OEELM_CHECKPOINT_SAMPLES: 2000

router:
  replicas: 2
  image: haproxy:2.6
  connections: 4000 # for each replica; a robot takes up to two
  resources:
    requests: {cpu: 500m, memory: 256Mi}

service:
  type: ClusterIP
  port: 8000

clusterDomain: cluster.local
