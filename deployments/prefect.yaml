# For teams with work pools. Copy this beside your tasteflow.toml, set the pool and the folder, and run
#   prefect deploy --all
# The workers need tasteflow installed. Each run reads the tasteflow.toml in its working folder.
# Set no concurrency_limit: a killed run would keep its slot for ever. Runs that overlap are safe.
name: tasteflow
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /srv/tasteflow

definitions:
  pool: &pool
    name: tasteflow

deployments:
  - name: tasteflow
    entrypoint: tasteflow.deployments.entrypoints.retrain
    tags: ["Train and publish"]
    work_pool: *pool
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
  - name: tasteflow
    entrypoint: tasteflow.deployments.entrypoints.recommend
    tags: ["One user's list"]
    work_pool: *pool
  - name: tasteflow
    entrypoint: tasteflow.deployments.entrypoints.compare
    tags: ["Compare models"]
    work_pool: *pool
  - name: tasteflow
    entrypoint: tasteflow.deployments.entrypoints.rollback
    tags: ["Go back a version"]
    work_pool: *pool
