/* SPDX-License-Identifier: BSD-3-Clause */
/* YAML documents, loaded within limits. */
#ifndef UL_CONFIG_DOCUMENT_H
#define UL_CONFIG_DOCUMENT_H

#include <yaml.h>

#include "config/config.h"

typedef int ul_document_fn(struct ul_source *source, yaml_document_t *document);

/*
 * Call @fn for each document in @text, until it fails. With aliases expanded, each is a tree of
 * bounded depth and size, and its scalars are short and hold no NUL.
 */
int ul_documents_visit(struct ul_source *source, const char *text, ul_document_fn *fn);

#endif
