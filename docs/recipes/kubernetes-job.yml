# Not run on a cluster. IMAGE is any image that holds the static binary.
# NODES=60 IMAGE=... START=$(($(date +%s) + 180)) envsubst <kubernetes-job.yml | kubectl create -f -
apiVersion: batch/v1
kind: Job
metadata:
  generateName: nfstune-
spec:
  completions: $NODES
  parallelism: $NODES
  completionMode: Indexed
  backoffLimitPerIndex: 0 # A node that fails does not end the others.
  template:
    metadata:
      labels: { app: nfstune }
    spec:
      restartPolicy: Never
      hostNetwork: true # The node's name, connections and routes, in place of the pod's.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: nfstune }
      containers:
        - name: sweep
          image: $IMAGE
          command: [nfstune, sweep, /data, --block, 1m, --depths, "1,2,4,8,16,32,64,128", --step-time, 10s,
                    --start-at, "@$START", -o, "/runs/%h.json"]
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
            - { name: runs, mountPath: /runs }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: data, readOnly: true } }
        - { name: runs, persistentVolumeClaim: { claimName: nfstune-runs } }
