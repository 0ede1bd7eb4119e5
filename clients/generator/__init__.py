"""Writes the clients' types and operations from the OpenAPI document. scripts/clients runs it."""
