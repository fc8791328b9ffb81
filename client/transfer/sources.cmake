target_sources(client_core PRIVATE
    scp/scp.cpp
    sftp/batch.cpp sftp/command.cpp sftp/sftp.cpp sftp/transfers.cpp
    transfer/console.cpp transfer/copier.cpp transfer/copy_file.cpp transfer/engine.cpp transfer/glob.cpp
    transfer/local_store.cpp transfer/meter.cpp transfer/remote_store.cpp transfer/requests.cpp
    transfer/stream.cpp transfer/subsystem.cpp)
