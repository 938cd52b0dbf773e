"""From blank cards to a running fleet: bundles, cards, installs and updates. docs/deploy.md is the manual."""
