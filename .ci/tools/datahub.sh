python_environment datahub 'acryl-datahub[datahub,datahub-kafka,dbt,mysql,postgres,pulsar]==1.7.0.19'
