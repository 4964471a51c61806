apiVersion: v2
name: orders
description: An application's chart that brings its database along
version: 0.1.0
