"""Taking, renewing, handing over, releasing and breaking a blob's lease."""

import math
import uuid

from reconciler.sandbox.core import clock
from reconciler.sandbox.core.messages import Json, Refusal, Response
from reconciler.sandbox.storage.conditions import LOCKED, check_conditions, lease_state, require_blob
from reconciler.sandbox.storage.container import Container
from reconciler.sandbox.storage.protocol import Operations, StorageCall, invalid_header, version_headers
from reconciler.sandbox.storage.volume import Entry

operations: Operations[Container] = Operations()


@operations.on("PUT", "object", "w", comp="lease")
def lease_blob(call: StorageCall[Container]) -> Response:
    blob = require_blob(call)
    check_conditions(call.request, blob)
    actions = {"acquire": _acquire, "renew": _renew, "change": _change, "release": _release, "break": _break}
    if not (action := actions.get(call.header("x-ms-lease-action"))):
        raise invalid_header("x-ms-lease-action")
    response = action(call, blob)
    call.volume.put(blob, changed=False)
    response.headers |= version_headers(blob)
    return response


def _acquire(call: StorageCall[Container], blob: Entry) -> Response:
    seconds = call.number("x-ms-lease-duration")
    if seconds != -1 and not 15 <= seconds <= 60:
        raise invalid_header("x-ms-lease-duration")
    id = _proposed_id(call) if "x-ms-proposed-lease-id" in call.request.headers else str(uuid.uuid4())
    if lease_state(blob) in LOCKED and blob.attributes["lease"]["id"] != id:
        raise Refusal(409, "LeaseAlreadyPresent", "There is already a lease present.")
    if lease_state(blob) == "breaking":
        raise Refusal(409, "LeaseIsBreakingAndCannotBeAcquired", "The lease is breaking and cannot be acquired.")
    blob.attributes["lease"] = {"id": id, "seconds": seconds, "since": clock.now()}
    return Response(201, {"x-ms-lease-id": id})


def _renew(call: StorageCall[Container], blob: Entry) -> Response:
    lease = _own_lease(call, blob)
    if "breaks" in lease:
        raise Refusal(409, "LeaseIsBrokenAndCannotBeRenewed", "The lease has been broken and cannot be renewed.")
    lease["since"] = clock.now()
    return Response(200, {"x-ms-lease-id": lease["id"]})


def _change(call: StorageCall[Container], blob: Entry) -> Response:
    if lease_state(blob) != "leased":
        raise _no_lease()
    if blob.attributes["lease"]["id"] != (id := _proposed_id(call)):
        _own_lease(call, blob)["id"] = id
    return Response(200, {"x-ms-lease-id": id})


def _release(call: StorageCall[Container], blob: Entry) -> Response:
    _own_lease(call, blob)
    del blob.attributes["lease"]
    return Response(200)


def _break(call: StorageCall[Container], blob: Entry) -> Response:
    if not (lease := blob.attributes.get("lease")):
        raise _no_lease()
    now = clock.now()
    ends = (
        [lease["breaks"]] if "breaks" in lease else [lease["since"] + lease["seconds"]] if lease["seconds"] > 0 else []
    )
    if "x-ms-lease-break-period" in call.request.headers:
        ends.append(now + call.number("x-ms-lease-break-period"))
    lease["breaks"] = min(ends, default=now)
    return Response(202, {"x-ms-lease-time": str(max(math.ceil(lease["breaks"] - now), 0))})


def _own_lease(call: StorageCall[Container], blob: Entry) -> Json:
    lease: Json = blob.attributes.get("lease", {})
    if lease.get("id") != call.header("x-ms-lease-id"):
        message = "The lease ID specified did not match the lease ID for the blob."
        raise Refusal(409, "LeaseIdMismatchWithLeaseOperation", message)
    return lease


def _proposed_id(call: StorageCall[Container]) -> str:
    id = call.header("x-ms-proposed-lease-id")
    try:
        uuid.UUID(id)
    except ValueError:
        raise invalid_header("x-ms-proposed-lease-id") from None
    return id


def _no_lease() -> Refusal:
    return Refusal(409, "LeaseNotPresentWithLeaseOperation", "There is currently no lease on the blob.")
