# A Kubernetes Indexed Job. Each pod takes its shard from JOB_COMPLETION_INDEX, and the last to end writes the manifest.
# Name an image that has preprocess, and a volume that all pods can write (ReadWriteMany). Then:
#   kubectl apply -f egs/cluster/indexed_job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: preprocess
spec:
  completionMode: Indexed
  completions: 4 # the same as shard.count
  parallelism: 4
  backoffLimit: 12 # a pod that is started again goes on where its shard stopped
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: preprocess
          image: your-registry/preprocess
          command: [python, -m, preprocess]
          args:
            - +recipe=tts
            - corpus.path=/data/corpus
            - output_dir=/data/out
            - shard.count=4
            - shard.index=${oc.env:JOB_COMPLETION_INDEX}
          resources:
            limits: # for a GPU in each pod, add nvidia.com/gpu: 1
              cpu: 8
              memory: 16Gi
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: data
