connections: 20
