"""The pages that train, score and run models. The worker process alone imports torch."""
