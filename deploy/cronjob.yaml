# Needs the image from deploy/Dockerfile in your registry, and a ReadWriteMany claim slabscan-data.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slabscan
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: slabscan
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [create, get, list, watch, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slabscan
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: slabscan}
subjects:
  - {kind: ServiceAccount, name: slabscan}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: slabscan-nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # Bad input and an aborted partitioning would only fail again.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        spec:
          serviceAccountName: slabscan
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, fsGroup: 185}
          containers:
            - name: driver
              image: slabscan:0.2.0
              args:
                - deploy/nightly
                - deploy/submit-kubernetes
                - --columns=lat,lon
                - --metric=haversine
                - --eps=200m
                - --min-pts=50
              env:
                - {name: IMAGE, value: "slabscan:0.2.0"}
                - {name: DATA, value: /data}
                - {name: DATA_CLAIM, value: slabscan-data}
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
              resources:
                requests: {cpu: "1", memory: 4Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: slabscan-data}
