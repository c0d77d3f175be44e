"""Names to offer when someone chooses where to connect."""

import botocore.session


def region_names() -> list[str]:
    names = botocore.session.Session().get_available_regions("dynamodb")
    return sorted(names, key=lambda name: (not name.endswith("-1"), name))
