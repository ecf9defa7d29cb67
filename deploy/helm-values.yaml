# Values for Dagster's chart, in the version of the dagster package. See docs/deployment.md.

dagster-user-deployments:
  enabled: true
  deployments:
    - &location
      name: recipes
      codeServerArgs: [--module-name, metadata_assets.defs.code_location]
      port: 3030
      image:
        repository: registry.example.com/metadata-assets
        tag: "0.1.0"
        pullPolicy: IfNotPresent
      includeConfigInLaunchedRuns:
        enabled: true
      env:
        - name: METADATA_ASSETS_RECIPES
          value: /app/recipes
        - name: METADATA_ASSETS_LOG_URL
          value: s3://example-bucket/metadata-assets
        # A pod for each step suits a large migration. in_process suits a small, frequent sync.
        - name: METADATA_ASSETS_EXECUTOR
          value: k8s
      envSecrets:
        - name: metadata-assets # METADATA_ASSETS_STATE_URL, and the variables that recipes use
      volumes:
        - name: recipes
          configMap:
            name: metadata-assets-recipes
      volumeMounts:
        - name: recipes
          mountPath: /app/recipes
          readOnly: true
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
    - <<: *location
      name: catalog
      codeServerArgs: [--module-name, metadata_assets.defs.graph_location]

global:
  dagsterHome: /app/dagster # the image's user cannot create the default, which is under /opt
  postgresqlSecretName: metadata-assets-dagster # with the key postgresql-password
generatePostgresqlPasswordSecret: false

postgresql:
  enabled: false
  postgresqlHost: postgres.example.com
  postgresqlUsername: ingest
  postgresqlDatabase: ingest
  postgresqlScheme: postgresql+psycopg2

runLauncher:
  type: K8sRunLauncher

dagsterDaemon:
  runMonitoring:
    enabled: true

# The UI has no login. Reach it with kubectl port-forward, or through a proxy that has one.
ingress:
  enabled: false

telemetry:
  enabled: false

retention:
  enabled: true
  schedule:
    purgeAfterDays: 30
  sensor:
    purgeAfterDays:
      skipped: 1
      failure: 7
      success: 7
