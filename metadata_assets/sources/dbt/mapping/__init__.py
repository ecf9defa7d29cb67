"""From a project to DataHub's aspects."""
