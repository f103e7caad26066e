name: everything
version: 2
type: uri_folder
path: scans
datastore: workspaceartifactstore
description: It has every field.
tags: {team: vision}
