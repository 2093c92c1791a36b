"""Graph networks: operators, recurrent cells, the meta-model and its trainer."""
