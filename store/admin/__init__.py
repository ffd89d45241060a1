"""The database as a whole: status, deletion, backups and SQL."""
