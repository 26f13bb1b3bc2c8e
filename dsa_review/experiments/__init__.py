"""Work that trains several models: the study, the audit and labelling once."""
