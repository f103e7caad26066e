"""Which of the profile's uploads fill a path in a datastore."""

from reconciler.profile.references import DatastorePath
from reconciler.resources.scope import Scope
from reconciler.resources.stores import Datastores
from reconciler.resources.uploads.upload import Upload


def uploads_behind(scope: Scope, path: DatastorePath) -> list[Upload]:
    """Those that the path lies in, and those that lie in it."""
    return [upload for upload in scope.all(Upload) if Datastores(scope).overlap(upload.target, path)]


def contents_of(uploads: list[Upload]) -> list[list[str]]:
    """With where each lands: swapping two uploads' sources makes other data."""
    return sorted([upload.entry.fields["path"], upload.digest()] for upload in uploads)
