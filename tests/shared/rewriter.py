"""A mutating webhook that sends every image that an update brings to a mirror, which lacks it."""

import base64
import json

from admission import serve


def rewrite(request: dict) -> dict:
    old, new = (request[name]["spec"]["containers"] for name in ("oldObject", "object"))
    patch = [
        {"op": "add", "path": f"/spec/containers/{index}/image", "value": "localhost/mirrored:1"}
        for index, container in enumerate(new)
        if container["image"] != old[index]["image"]
    ]
    return {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


serve(rewrite)
