from s3 import bucket_fixture, minio_fixture  # noqa: F401
from web import server_fixture  # noqa: F401
