"""The campaign that ``prof-hm demo`` runs on; lep/CREDITS.md says where it is from."""
