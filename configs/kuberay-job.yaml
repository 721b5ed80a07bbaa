# A KubeRay job that tags the pictures in a bucket. See docs/ray.md. It needs:
#   the image from the Dockerfile, under the name below;
#   a Secret `mklvision-store` with AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY;
#   a volume claim `mklvision` that holds bundle.mklv. The result and the driver's cache go there,
#   so a job that is started again carries on.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: mklvision-annotate
spec:
  entrypoint: >-
    mklvision annotate /data/bundle.mklv s3://photos -o /data/tags.parquet --ray auto
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # its cores are for the driver
      template:
        spec:
          securityContext: { fsGroup: 1000 }
          containers:
            - name: head
              image: mklvision:latest
              env: [{ name: MKLVISION_CACHE, value: /data/cache }]
              envFrom: [{ secretRef: { name: mklvision-store } }]
              resources:
                limits: { cpu: "2", memory: 8Gi }
              volumeMounts: [{ name: data, mountPath: /data }]
          volumes:
            - name: data
              persistentVolumeClaim: { claimName: mklvision }
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: mklvision:latest
                envFrom: [{ secretRef: { name: mklvision-store } }]
                resources:
                  limits: { cpu: "8", memory: 12Gi }
