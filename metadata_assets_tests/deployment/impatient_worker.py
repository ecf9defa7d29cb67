"""The shipped worker, except that it does not wait an hour to take over a dead one's step."""

from metadata_assets.defs.celery_worker import app

app.conf.broker_transport_options = {"visibility_timeout": 0.1}
