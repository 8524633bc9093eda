apiVersion: v2
name: oeelm
description: A fleet of oeelm nodes behind HAProxy, on your own PostgreSQL database
version: 0.2.0
