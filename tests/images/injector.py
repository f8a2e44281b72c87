"""A mutating webhook that applies the JSON Patch in $PATCH to every pod, as a service mesh does."""

import base64
import os

from admission import serve

serve(lambda _: {"patchType": "JSONPatch", "patch": base64.b64encode(os.environ["PATCH"].encode()).decode()})
