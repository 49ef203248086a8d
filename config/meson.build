install_data('config.schema.json')
