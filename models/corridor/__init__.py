"""SA-GNN-LoRA: forecasts of PM2.5 at the nodes of a corridor."""
