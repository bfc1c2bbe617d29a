"""TROGeo (Zhang and Zhu, ICCV 2025), written from the paper to fit its published weights."""
